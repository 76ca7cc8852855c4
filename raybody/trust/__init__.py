"""How far to trust each finished person: confidence, caveats, and who gets no body."""
