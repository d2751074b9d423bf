"""Run the commands that arrive on standard input, and reply with each one's time and peak memory.

This is a process of its own because a child's peak memory starts at its parent's, and the benchmark's is large.
"""

import json
import os
import sys
import time

for line in sys.stdin:
    command, folder, errors = json.loads(line)
    os.chdir(folder)
    streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
               (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
               (os.POSIX_SPAWN_OPEN, 2, errors, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=streams), 0)
    seconds = time.perf_counter() - start
    print(json.dumps([status, seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)]), flush=True)
