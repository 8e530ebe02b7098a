"""Simulators."""


class Simulator:
    pass
