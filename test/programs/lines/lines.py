"""Holds memory below the interpreter's own functions until the file "stop" exists."""
import os
import time


def load_samples_from_a_function_with_a_long_name():
    return [str(i) * 200 for i in range(20000)]  # samples


samples = load_samples_from_a_function_with_a_long_name()
while not os.path.exists("stop"):
    time.sleep(0.1)
