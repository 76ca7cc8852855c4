"""Body model files, kinematics and measurements."""
