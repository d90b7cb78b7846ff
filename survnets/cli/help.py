"""The help pages."""

from textwrap import dedent, fill

from survnets.shipped import choices

COMMANDS = {
    "train": """\
        Compare models by cross-validation, then fit them on all rows and save them.

          survnets train
          survnets train data.path=cohort.csv data.time=os_months data.event=dead 'data.drop=[id]'
          survnets train data=whas500 model=deephit model.deephit.alpha=0.3
          survnets train 'model=[cox,rsf,deepsurv,deephit]' search=grid
          survnets train -m data=gbsg2,veteran model=deepsurv,deephit
          survnets train resume=outputs/NAME

        Keys:
          data.path, .time, .event     the table and its outcome columns
          data.time=[A,B]              two columns: the time of rows with the event, and of the rest
          data.event_value             the code that means the event, unless that is 1, true or yes
          data.censored                the codes that mean censoring, if several: [Alive,Lost]
          data.unit                    days, weeks, months or years: the unit of the times
          data.where                   a row filter, as in 'data.where=PARAMCD == OS'
          data.per_patient             first or mean: makes one row of a patient's rows
          data.visit                   with data.id: the time or date of each row, which is a visit
          data.missing                 codes for a gap in a column: 'data.missing={size:[999]}'
          data.causes                  events that compete: [relapse,death] or {relapse:1,death:2}
          data.entry                   the column of entry times, if patients enrolled late
          data.start, .end             two columns of dates, in place of data.time
          data.features, .drop, .id    the columns to use, to leave out, and that names the patient
          data.categorical             columns of numbers that are codes
          data.keep                    columns to use although they look like a leak or an id
          data.inputs.COLUMN           image, array, bag or text: a column of files or of texts
          data.embed.COLUMN            a pretrained model that turns that input into features
          data.landmark                keep those at risk at this time, and count from there
          data.landmark=[A,B], .window with visits: the times to predict from, and how far ahead
          data.sequence                with visits: true lets networks read the visits themselves
          data.sheet, .encoding, .decimal, .date_order   where the file leaves doubt
          model=[NAME:CONFIG,...]      a config under another name, as in [clinical:cox,cox]
          model.NAME.SETTING           a setting of one model
          model.NAME.columns           the only columns that it uses, as in [age,stage]
          search.n_trials, .metric     the size and the aim of a search
          search.space.NAME.SETTING    the values to try, as in [0.1,0.5]
          search.shipped_space         false searches only the values that you give
          cv.folds, .repeats, .column  the number of folds, or the column that gives them
          model.NAME.backbone._target_ a network of your own, as in mynets.Wide
          trainer.accelerator          auto, cpu or gpu
          trainer.KEY                  max_epochs, patience, batch_size, or any of Lightning's
          times                        where to give survival, scores and calibration: [12,24]
          baseline                     the column of an existing score, to compare the models with
          by                           a column of subgroups for the report
          stability                    a number of bootstrap refits, to show how far risks move
          report                       false leaves the report out, as a sweep may wish
          tracking.experiment          the MLflow experiment
          resume                       the folder of a run that was stopped, or whose report failed
          scheduler                    the address of a Dask cluster, to train there
          --config-path, --config-name the folder and the name of a config file of your own
          seed, n_jobs, output         the random seed, worker processes, and the folder to write
        """,
    "evaluate": """\
        Score a run's saved models on another table, or predictions made anywhere.

          survnets evaluate run=outputs/NAME data.path=other_hospital.csv
          survnets evaluate run=outputs/NAME data.path=other.csv data.time=months model=cox
          survnets evaluate predictions=theirs.csv data.path=cohort.csv

        Keys:
          run, imports         the folder that train wrote, and your modules of its backbones
          predictions          in place of run: survival_TIME, and any model, fold, and row or id
          data.path            the table; its columns are as in training unless named
          data.time, .event    the outcome; data.time=[A,B] for rows with the event, and the rest
          data.event_value     the code that means the event
          data.censored        the codes that mean censoring, if several: [Alive,Lost]
          data.unit            the unit of the times, which must be the run's
          data.where           a row filter, as in 'data.where=PARAMCD == OS'; never the run's
          data.per_patient     first or mean: makes one row of a patient's rows, by data.id
          data.visit           the column of times by which the first row is found
          data.missing         codes for a gap in a column: 'data.missing={size:[999]}'
          data.keep, .drop     columns with a new label or unit; features to do without
          model                one model or a list; by default all. The run's best is judged
          baseline, by         columns of an existing score and of subgroups; as in the run
          times                where to give AUC, Brier and calibration
          recalibrate          true updates the baseline and slope, and writes a run for predict
          report, output       false leaves the report out; the folder to write
        """,
    "predict": """\
        Write risk, median and survival for new patients.

          survnets predict run=outputs/NAME data.path=new.csv 'times=[12,24]'
          survnets predict run=outputs/NAME data.path=new.csv model=cox

        Keys:
          run, imports         the folder that train wrote, and your modules of its backbones
          data.path, .id       the table, which needs no outcome, and the column that names a row
          data.entry           a column of times up to which the rows are known to be free of events
          data.where           a row filter, as in 'data.where=site == Leeds'
          data.per_patient     first or mean: makes one row of a patient's rows, by data.id
          data.visit           the column of each row's time or date
          data.landmark        after training on visits: predict from then, not the latest visit
          data.missing         codes for a gap in a column: 'data.missing={size:[999]}'
          data.keep, .drop     columns with a new label or unit; features to do without
          data.time=[A,B], .censored, .unit   as in train; needed only to merge rows by outcome
          model                one model or a list; by default the one of the run's verdict
          explain              true writes each column's contribution to each row's risk
          what_if.COLUMN       other values under which to predict, as in 'what_if.arm=[A,B]'
          times, output        where to give survival, and the folder to write
        """,
    "export": """\
        Write a run's model as an MLflow model, to serve or to share.

          survnets export run=outputs/NAME model=cox output=served
          mlflow models serve -m served --env-manager local

        Keys:
          run                  the folder that train wrote
          model                one model; by default the one that predict uses
          output               the folder to write
        """,
    "analyze": """\
        Run a classical analysis, and write its tables and figures.

          survnets analyze analysis=km data=gbsg2 by=horTh
          survnets analyze analysis=cox data=veteran 'analysis.formula=Treatment * Age_in_years'
          survnets analyze analysis=distributions data.path=cohort.csv data.time=months
          survnets analyze 'analysis=[km,aft]' 'where=age >= 65 and menostat == Post'

        Keys:
          data.path, .time, .event     the table and its outcome columns
          data.time=[A,B]              two columns: the time of rows with the event, and of the rest
          data.event_value, .censored  the codes that mean the event, and that mean censoring
          data.unit                    days, weeks, months or years: the unit of the times
          data.where                   a row filter for all analyses
          data.per_patient, .visit     first or mean of a patient's rows; the column of their times
          data.missing                 codes for a gap in a column: 'data.missing={size:[999]}'
          data.entry, .upper           delayed entry, and the upper bound of an interval
          data.causes                  competing events, as in [relapse,death], for incidence
          by, where                    a column of groups, and a row filter
          analysis.SETTING             a setting; analysis.NAME.SETTING for one of several
          seed, output                 the random seed, and the folder to write
        """,
    "ui": """\
        Open MLflow's pages for the runs of this folder, on 127.0.0.1.

          survnets ui
          survnets ui port=5001
        """,
}

_GROUPS = {
    "train": ("data", "model", "search", "cv", "trainer", "tracking", "experiment"),
    "analyze": ("analysis", "data", "tracking", "experiment"),
}


def general_help() -> str:
    """List the commands, each with the first line of its help."""
    lines = [f"  {name:10}{dedent(text).splitlines()[0]}" for name, text in COMMANDS.items()]
    usage = "Usage: survnets COMMAND [key=value ...]"
    return "\n".join([usage, "", *lines, "", "survnets COMMAND --help gives examples and keys."])


def command_help(command: str) -> str:
    """A command's examples and keys, and the choices of its config groups."""
    lines = [
        fill(
            ", ".join(choices(group, command)),
            96,
            initial_indent=f"  {group + '=':13}",
            subsequent_indent=" " * 15,
        )
        for group in _GROUPS.get(command, ())
    ]
    text = dedent(COMMANDS[command])
    return "\n".join([text, "Choices:", *lines]) if lines else text
