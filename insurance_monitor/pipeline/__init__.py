"""The monthly run: one function a step, shared by the command line and the DAGs."""
