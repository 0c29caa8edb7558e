"""Times spoolfs beside each database's own client.

shapes describes the data and site builds it. workloads pairs a peer's command with ours, measure runs
the pairs in turns, results checks that both gave the same rows, and report prints the table.
"""
