"""The parts of speed.py. `ours`, `plain_keras` and `rivals` hold jobs, each of which runs in a new process."""
