"""Tuning LLM agents with TRL and PEFT."""
