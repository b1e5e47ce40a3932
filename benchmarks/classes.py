"""Log loss of the default CGANClassifier beside calibrated gradient boosting, on real tables that packages ship."""

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from statsmodels import datasets as surveys

from cganuc_tf import CGANClassifier


def tables() -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    election, affairs = surveys.anes96.load_pandas().data, surveys.fair.load_pandas().data
    return {
        "breast cancer": datasets.load_breast_cancer(return_X_y=True, as_frame=True),
        "wine cultivars": datasets.load_wine(return_X_y=True, as_frame=True),
        "digits": datasets.load_digits(return_X_y=True, as_frame=True),
        "party (anes96)": (election.drop(columns=["PID", "vote"]), election["PID"].astype(int)),
        "affairs (fair)": (affairs.drop(columns="affairs"), affairs["affairs"] > 0),
    }


if __name__ == "__main__":
    models = {
        "cgan_uc": CGANClassifier(),
        **{
            f"boosting, {method}": CalibratedClassifierCV(HistGradientBoostingClassifier(random_state=0), method=method)
            for method in ("sigmoid", "temperature")
        },
    }
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    for name, (features, labels) in tables().items():
        losses = {
            model_name: -np.mean(cross_val_score(model, features, labels.to_numpy(), cv=folds, scoring="neg_log_loss"))
            for model_name, model in models.items()
        }
        print(
            f"{name:<16}", *(f"{model_name} {loss:.4f}" for model_name, loss in losses.items()), sep="   ", flush=True
        )
