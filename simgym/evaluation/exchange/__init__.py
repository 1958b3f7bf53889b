"""To and from other tools: SimulEval's logs and agents, and Minari's data sets."""

from simgym.evaluation.exchange.importing import import_log
from simgym.evaluation.exchange.instances import export_instances

__all__ = ["export_instances", "import_log"]
