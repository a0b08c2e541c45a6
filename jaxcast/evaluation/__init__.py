"""Running a fitted model over windows, and scoring what it says."""
