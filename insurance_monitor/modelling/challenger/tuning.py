"""Chooses each measure's depth, regularisation and number of features on the tuning folds."""

from collections.abc import Callable
from dataclasses import asdict

from insurance_monitor.metrics import POWERS, deviance
from insurance_monitor.modelling.challenger.arms import PLAIN
from insurance_monitor.modelling.challenger.results import Design
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.challenger.trainer import Trainer

MOST_TRIALS = 12  # a size cap


def tune(trainer: Trainer, held_out: Rows, has_time: Callable[[], bool]) -> tuple[dict[str, Design], int]:
    """The best design for each measure, and the number of trials that each had. The first is the default.

    The search is by tree-structured Parzen estimator (Bergstra and others, 2011). Its ranges are judgements.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    most = {measure: len(ranked) for measure, ranked in trainer.rankings.items()}
    studies = {}
    for measure in most:
        studies[measure] = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=5))
        studies[measure].enqueue_trial(asdict(Design(most[measure])))
    trials = 0
    while trials < MOST_TRIALS and has_time():
        for measure, study in studies.items():
            trial, rows = study.ask(), held_out.of(measure)
            design = Design(
                trial.suggest_int("features", (most[measure] + 3) // 4, most[measure]),
                trial.suggest_int("depth", 1, 5),
                trial.suggest_float("l2_leaf_reg", 3, 300, log=True),
            )
            rates = trainer.shape(PLAIN[measure], design, seed=0).rates(rows.features)
            rates *= rows.ae_ratio(measure, rates)  # the shape is judged: the level is set afresh anyway
            study.tell(trial, deviance(rows.totals(measure), rates, rows.weights(measure), POWERS[measure]))
        trials += 1
    best = {
        name: Design(**each.best_params) if trials else Design(most[name]) for name, each in studies.items()
    }
    return best, trials
