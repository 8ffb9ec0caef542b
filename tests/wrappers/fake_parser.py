"""A fake parser that attaches each word to the previous one, and takes the real tools' flags."""

import os
import subprocess
import sys
import time
from pathlib import Path

arguments = sys.argv[1:]


def get_option_value(*flags):
    return next((arguments[arguments.index(flag) + 1] for flag in flags if flag in arguments), None)


print("loading the model", file=sys.stderr, flush=True)
if get_option_value("--pids"):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    with open(get_option_value("--pids"), "a") as file:
        print(os.getpid(), child.pid, file=file)
fault = get_option_value("--fault")
if fault == "exit":
    sys.exit("out of heap")
if fault == "hang":
    time.sleep(600)

model = get_option_value("-model", "-m")
if get_option_value("-w"):
    model = f"{get_option_value('-w')}/{get_option_value('-c')}.mco"
if "learn" in arguments or "-train" in arguments:
    rows = Path(get_option_value("-i", "-train")).read_text("utf-8").split()
    Path(model).write_text("learned" if "nmod:poss" in rows else "nothing")
    sys.exit()
label = Path(model).read_text() if model else "dep"

source = get_option_value("-i", "-test") or (arguments[-1] if "-m" in arguments else 0)
with open(source, encoding="utf-8") as file:
    blocks = file.read().strip("\n").split("\n\n")
with open(get_option_value("-o", "-out") or 1, "w", encoding="utf-8") as file:
    for block in blocks[: 1 if fault == "truncate" else None]:
        for i, row in enumerate(line.split("\t") for line in block.split("\n")):
            head, deprel = (9, 11) if len(row) == 14 else (6, 7)
            row[head], row[deprel] = str(i), label if i else "ROOT"
            row[1] = row[1].upper() if fault == "uppercase" else row[1]
            print(*row, sep="\t", file=file)
        print(file=file)
