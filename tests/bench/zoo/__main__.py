"""Runs one script of the zoo, seeded. Usage: python zoo NAME ROOT RATE SAMPLES"""

import random
import sys

import frameworks
import large
import numpy as np
import plain
import torch
from step import Step

name, root, rate, samples = sys.argv[1:]
for seed in (random.seed, np.random.seed, torch.manual_seed):
    seed(20_261_230)
torch.set_num_threads(1)
step = Step(float(rate), int(samples))
(vars(plain) | vars(frameworks) | vars(large))[name](root, step)
step.report()
