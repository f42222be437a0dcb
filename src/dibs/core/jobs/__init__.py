"""A job and its life: the model, and each move from submitted to finished."""
