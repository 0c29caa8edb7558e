"""What the tests stand on: databases, mounts and commands. conftest.py offers these as fixtures."""
