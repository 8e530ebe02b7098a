"""Problems in their several forms: labels, models, environments and simulators."""
