"""Lifting by synthetic views (Radwan, Dhall and Goecke, ICCV 2013), on the 12 limb joints."""
