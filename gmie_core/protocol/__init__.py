"""The paper's experiments: data sets, base training, baselines and the report."""
