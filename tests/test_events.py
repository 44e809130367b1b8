import numpy as np
import pandas as pd

import latentune as lt
from latentune import messages


def test_a_listener_hears_all_and_nothing_is_printed(capsys):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2))).assign(constant=1)
    heard = []
    with lt.listening(heard.append):
        lt.pretrain(frame, steps=30)
    assert capsys.readouterr().err == ""
    assert lt.Notice("Leaving out 'constant': constant or empty.") in heard
    training = [event for event in heard if isinstance(event, lt.Progress) and event.task == "Pretrain"]
    assert 0.5 < training[0].fraction < training[-1].fraction == 1
    assert [event.is_over for event in training] == [False, False, True]
    lt.pretrain(frame, steps=1)
    assert "Leaving out 'constant'" in capsys.readouterr().err


def test_only_certainty_is_written_as_a_hundred_percent():
    written = [messages.percent(share) for share in (0.994, 0.995, 0.9996, 1 - 1e-9, 1)]
    assert written == ["99%", "99.5%", "99.9%", "99.9%", "100%"]


def test_a_log_gets_a_line_now_and_then(capsys):
    for second in range(40):
        messages.printed(lt.Progress("Work", second / 40, second))
    messages.printed(lt.Progress("Work", 1, 40, is_over=True))
    assert capsys.readouterr().err == "Work: 40%\nWork: 80%\n"
