"""What experiments need around the model: data, training runs, sweeps, tables, plots and widgets."""
