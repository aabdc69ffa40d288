"""Chooses each measure's depth, regularisation and number of features on the tuning folds."""

from collections.abc import Callable
from dataclasses import asdict

from insurance_monitor.metrics import POWERS, deviance
from insurance_monitor.modelling.challenger.arms import PLAIN
from insurance_monitor.modelling.challenger.results import Design
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.challenger.trainer import Trainer

MOST_TRIALS = 8  # a size cap
# A judgement: the default, deep and additive trees go first, on every feature. Random trials would drop
# features as they changed the depth, and a few could not tell the two effects apart.
FIRST_DESIGNS = Design(), Design(depth=5, l2_leaf_reg=150), Design(depth=1, l2_leaf_reg=150)


def tune(trainer: Trainer, held_out: Rows, has_time: Callable[[], bool]) -> tuple[dict[str, Design], int]:
    """The best design for each measure, and the number of trials that each had.

    The search is by tree-structured Parzen estimator (Bergstra and others, 2011). Its ranges are judgements.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    most = {measure: len(ranked) for measure, ranked in trainer.rankings.items()}
    studies = {}
    for measure in most:
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=MOST_TRIALS // 2)
        studies[measure] = optuna.create_study(sampler=sampler)
        for design in FIRST_DESIGNS:
            studies[measure].enqueue_trial(asdict(design) | {"features": most[measure]})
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
