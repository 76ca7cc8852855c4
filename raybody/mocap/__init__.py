"""Motion capture: file readers, retargeting and the shipped pose set."""
