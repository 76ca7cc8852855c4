"""Results carried to another body model, such as the user's SMPL file, with no retraining."""
