"""Takes a task from its start to its pull request. Begin reading at `deliver.py`."""
