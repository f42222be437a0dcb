"""The real writer, operations and store on virtual time, under faults. `trial.py` is the outline."""
