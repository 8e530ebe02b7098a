"""TD against Monte Carlo: TD varies less but is biased, and the bias stays where states are aliased."""

import numpy as np

import tabrl

walk = tabrl.make("random-walk")
truth = tabrl.solve(walk).value(5)
print("Random walk: the rightmost state's value after 50 episodes, over 500 seeds")
for method in (tabrl.TD(alpha=0.1, initial=0.5), tabrl.MonteCarlo(initial=0.5)):
    values = np.array(
        [tabrl.predict(walk, None, method, episodes=50, seed=seed).value(5) for seed in range(500)]
    )
    print(f"  {method!s:30} bias {values.mean() - truth:+.3f}, standard deviation {values.std():.3f}")

methods = tabrl.variations(tabrl.TD, alpha=[0.05, 0.1], initial=0.5)
methods += tabrl.variations(tabrl.MonteCarlo, alpha=[0.02, 0.04], initial=0.5)
tabrl.plot(tabrl.sweep(walk, methods, seeds=100, episodes=100, track="error", points=50), "random_walk.png")

# Two corridors, of which only the second pays. Their middles look the same, so both are called "middle".
PATHS = {"poor": 0.0, "rich": 1.0}
corridors = tabrl.MDP.from_events(
    {("poor", "door"): 0.5, ("rich", "door"): 0.5},
    lambda state: ["walk"],
    lambda state, _: [
        (1.0, (state[0], "middle"), PATHS[state[0]] * (state[1] == "middle"), state[1] == "middle")
    ],
)
seen = [0 if place == "middle" else 1 + list(PATHS).index(path) for path, place in corridors.states]


def aliased():
    from gymnasium import spaces, wrappers

    return wrappers.TransformObservation(corridors.to_gymnasium(), seen.__getitem__, spaces.Discrete(3))


print("Aliased corridors: the true values at the poor and rich doors are 0 and 1")
for method in (tabrl.TD(), tabrl.MonteCarlo()):
    result = tabrl.predict(aliased, None, method, gamma=1, episodes=5000, seed=0)
    print(f"  {method!s:30} {result.value(1):.2f} and {result.value(2):.2f}")
