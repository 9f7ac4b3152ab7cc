"""The lean models beside boosting and other peers: `python -m benches.lean`."""
