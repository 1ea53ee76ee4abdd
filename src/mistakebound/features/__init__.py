"""From cells to the rows that a learner takes."""
