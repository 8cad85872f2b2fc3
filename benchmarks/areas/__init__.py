"""How each row is measured: functions from a Bench to a Comparison."""
