"""A role of your own: a planner for bandits that reads the hypothesis and calls no model."""

import re


def best_arm(hypothesis):
    means = re.findall(r'"(.+)" has mean reward (.+)\.', hypothesis)
    action, _ = max(means, key=lambda pair: float(pair[1]))
    return action
