"""The only code that changes a pool. `plan.py` chooses the steps, and `acting.py` takes them."""
