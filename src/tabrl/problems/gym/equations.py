"""The equations of three classic control tasks, as simulators with an environment's own parameters.

Each state is what the environment shows as its observation.
"""

import math
from typing import Any

import numpy as np

from tabrl.problems.simulator.simulator import Simulator

State = tuple[float, ...]
Outcome = tuple[State, float, bool]


def cart_pole(env: Any) -> Simulator:
    """Barto, Sutton and Anderson (1983), without friction. For a push F, a pole of mass m and half-length l,
    and a total mass M:

        θ″ = (g sin θ − u cos θ) / (l (4/3 − m cos² θ / M)),  with  u = (F + m l θ′² sin θ) / M
        x″ = u − m l θ″ cos θ / M
    """
    g, push, dt, length = map(float, (env.gravity, env.force_mag, env.tau, env.length))
    pole, mass, moment = map(float, (env.masspole, env.total_mass, env.polemass_length))
    track, tilt = float(env.x_threshold), float(env.theta_threshold_radians)
    explicit = env.kinematics_integrator == "euler"
    standing, fallen = (0.0, -1.0) if env._sutton_barto_reward else (1.0, 1.0)

    def step(state: State, action: int, rng: np.random.Generator) -> Outcome:
        x, speed, angle, spin = state
        sin, cos = math.sin(angle), math.cos(angle)
        u = ((2 * action - 1) * push + moment * spin * spin * sin) / mass
        turning = (g * sin - u * cos) / (length * (4 / 3 - pole * cos * cos / mass))
        new_speed, new_spin = speed + dt * (u - moment * turning * cos / mass), spin + dt * turning
        x += dt * (speed if explicit else new_speed)
        angle += dt * (spin if explicit else new_spin)
        ended = abs(x) > track or abs(angle) > tilt
        return (x, new_speed, angle, new_spin), fallen if ended else standing, ended

    def reset(rng: np.random.Generator) -> State:
        return _near_rest(rng, 0.05)

    return Simulator(step, reset, actions=2)


def mountain_car(env: Any) -> Simulator:
    """Moore (1990), as in Sutton & Barto's example 10.1: v ← v + F a − g cos 3x, then x ← x + v."""
    left, right, fastest = map(float, (env.min_position, env.max_position, env.max_speed))
    goal, goal_speed, engine, g = map(float, (env.goal_position, env.goal_velocity, env.force, env.gravity))

    def step(state: State, action: int, rng: np.random.Generator) -> Outcome:
        x, speed = state
        speed = min(max(speed + ((action - 1) * engine - g * math.cos(3 * x)), -fastest), fastest)
        x = min(max(x + speed, left), right)
        if x == left:  # the wall takes the car's speed
            speed = max(speed, 0.0)
        return (x, speed), -1.0, x >= goal and speed >= goal_speed

    def reset(rng: np.random.Generator) -> State:
        return rng.uniform(-0.6, -0.4), 0.0

    return Simulator(step, reset, actions=3)


def acrobot(env: Any) -> Simulator:
    """Sutton (1996): two links with a torque between them, by one Runge–Kutta step of the fourth order.

    The accelerations solve D θ″ = (−φ₁, τ − φ₂ − h θ₁′²), where D is the inertia matrix, φ holds gravity's
    and Coriolis' terms, and h = m₂ l₁ c₂ sin θ₂. The paper, unlike the book, leaves out the term in h.
    """
    m1, m2, l1, inertia = map(float, (env.LINK_MASS_1, env.LINK_MASS_2, env.LINK_LENGTH_1, env.LINK_MOI))
    c1, c2, dt, noise = map(float, (env.LINK_COM_POS_1, env.LINK_COM_POS_2, env.dt, env.torque_noise_max))
    top1, top2, torques = float(env.MAX_VEL_1), float(env.MAX_VEL_2), tuple(map(float, env.AVAIL_TORQUE))
    centrifugal = 0.0 if env.book_or_nips == "nips" else 1.0
    outer, coupling = m2 * c2 * c2 + inertia, m2 * l1 * c2
    inner = m1 * c1 * c1 + m2 * l1 * l1 + inertia
    weight1, weight2 = 9.8 * (m1 * c1 + m2 * l1), 9.8 * m2 * c2

    def slope(at: State, torque: float) -> State:
        angle1, angle2, spin1, spin2 = at
        sin1, cos1, sin2, cos2 = math.sin(angle1), math.cos(angle1), math.sin(angle2), math.cos(angle2)
        d11, d12, h = inner + outer + 2 * coupling * cos2, outer + coupling * cos2, coupling * sin2
        phi2 = weight2 * (sin1 * cos2 + cos1 * sin2)
        phi1 = weight1 * sin1 + phi2 - h * spin2 * (spin2 + 2 * spin1)
        drive = torque - phi2 - centrifugal * h * spin1 * spin1
        turning2 = (drive + d12 / d11 * phi1) / (outer - d12 * d12 / d11)
        return spin1, spin2, -(d12 * turning2 + phi1) / d11, turning2

    def step(state: State, action: int, rng: np.random.Generator) -> Outcome:
        at = math.atan2(state[1], state[0]), math.atan2(state[3], state[2]), state[4], state[5]
        torque = torques[action] + (rng.uniform(-noise, noise) if noise > 0 else 0.0)
        k1 = slope(at, torque)
        k2 = slope(_plus(at, k1, dt / 2), torque)
        k3 = slope(_plus(at, k2, dt / 2), torque)
        k4 = slope(_plus(at, k3, dt), torque)
        angle1, angle2, spin1, spin2 = _plus(at, _plus(_plus(k1, k4, 1.0), _plus(k2, k3, 1.0), 2.0), dt / 6)
        seen = acrobot_observation(
            (angle1, angle2, min(max(spin1, -top1), top1), min(max(spin2, -top2), top2))
        )
        ended = seen[1] * seen[3] - seen[0] * seen[2] - seen[0] > 1  # the tip's height above the pivot
        return seen, 0.0 if ended else -1.0, ended

    def reset(rng: np.random.Generator) -> State:
        return acrobot_observation(_near_rest(rng, 0.1))

    return Simulator(step, reset, actions=len(torques))


def _near_rest(rng: np.random.Generator, by: float) -> State:
    return rng.uniform(-by, by), rng.uniform(-by, by), rng.uniform(-by, by), rng.uniform(-by, by)


def _plus(a: State, b: State, times: float) -> State:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2], a[3] + times * b[3]


def acrobot_observation(at: State) -> State:
    return math.cos(at[0]), math.sin(at[0]), math.cos(at[1]), math.sin(at[1]), at[2], at[3]
