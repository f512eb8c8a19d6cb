"""Update rules, their hyperparameters and step size schedules."""
