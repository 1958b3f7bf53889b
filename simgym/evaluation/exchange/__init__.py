"""To and from other tools: SimulEval's logs and agents, and Minari's data sets."""
