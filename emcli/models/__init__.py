"""The models: each says how to get statistics from a shard, and parameters from statistics."""
