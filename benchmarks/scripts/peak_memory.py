"""The peak resident size of a command, in bytes. Arguments: the command.

A child's peak starts from its parent's, so the parent has to be as small as this.
"""

import resource
import subprocess
import sys

from benchmarks.timing import report

if status := subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL):
    sys.exit(status)
unit = 1 if sys.platform == "darwin" else 1024
report(lambda: unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
