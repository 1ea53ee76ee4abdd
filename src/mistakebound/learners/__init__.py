"""`Learner` and what it is made of. Nothing here imports scikit-learn."""
