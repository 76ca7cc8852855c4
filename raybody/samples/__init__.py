"""From frames with their full truth to what each architecture trains on."""
