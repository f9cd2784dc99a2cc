from mlflow.models import set_model

from steadyrec.tracking.pyfunc import RecommenderModel

set_model(RecommenderModel())
