import pytest

from slurmedic.adapters.logs.discovery.hints import script_hints


@pytest.mark.parametrize(
    ("script", "prints"),
    [
        ("tail previous.out\nsrun train", True),
        ("tail -n 50 slurm-$((SLURM_JOB_ID - 1)).out 2>/dev/null; srun train", True),
        ('[ -f "$LOG" ] && cat "$LOG"\r\n./train.sh\r\n', True),
        ("if true; then grep -i error \\\n  logs/last.err | head; fi\npython3 train.py", True),
        ('recap() { tail "$1"; }\nBEFORE=last.log\nrecap $BEFORE\nsrun train', True),
        ("cat <<END > notes\ntail last.log\nEND\nsrun train", False),
        ("tail last.log | sort > seen\nsrun train", False),
        ("# tail previous.out\nsrun train", False),
        ("srun train > train.log\ntail train.log", False),
        ("tail -f train.log &\nsrun train", False),
        ("cat config.yaml\nsrun train", False),
        ("cat old.out >> all.out\nsrun train", False),
        ("grep -q done last.log || srun train", False),
        ("STEP=$(tail -1 last.log)\nsrun train", False),
    ],
)
def test_a_script_that_prints_a_log(script, prints):
    assert script_hints(script).prints_a_log is prints


@pytest.mark.parametrize(
    ("script", "only"),
    [
        ("srun --overlap -n1 ./upload &\npython train.py", True),
        ("(sleep 20; /usr/bin/srun -n1 ./upload) &\ntorchrun train.py", True),
        ("srun train &\nwait", False),
        ("srun --overlap nvidia-smi &\nA=1 srun \\\n python train.py", False),
        ('SIDE="srun -n1"\n$SIDE ./upload > up.log 2>&1 & # meanwhile\npython train.py', True),
        ("timeout 5h srun train\nsrun --overlap top &", False),
        ("./launch.sh", False),
    ],
)
def test_a_script_whose_steps_are_all_side_steps(script, only):
    assert script_hints(script).has_only_side_steps is only


@pytest.mark.parametrize(
    ("script", "signals"),
    [
        ("trap 'kill 0' EXIT\nsrun train", True),
        ("end() { kill -TERM -- -$$; }\ntrap end INT EXIT\nsrun train", True),
        ("srun serve &\nsrun train\nkill -0 $! && kill $!", False),
        ("echo 'never kill 0'\nsrun train", False),
    ],
)
def test_a_script_that_signals_itself(script, signals):
    assert script_hints(script).signals_itself is signals
