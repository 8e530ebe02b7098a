"""Mountain car (Sutton & Barto's Example 10.1), with bins in place of tile coding.

The engine is too weak to climb the hill, so the car must first back up the other side. Gymnasium counts a
mean return of -110 as solved.
"""

import gymnasium as gym

import tabrl

result = tabrl.learn("MountainCar-v0", observe=tabrl.Bins(100), seed=0)
print(result)
tabrl.plot(result, "mountain_car.png", dimensions=("position", "velocity"))

# That ran on compiled equations. Any wrapper of your own makes tabrl step the real environment.
real = gym.Wrapper(gym.make("MountainCar-v0"))
print("On Gymnasium's own step:", tabrl.evaluate(real, result, episodes=100, seed=0))
