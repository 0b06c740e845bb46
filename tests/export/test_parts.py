import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.models.graph import Graph
from edge_runtime.site.rock import Rock
from tests.support.drives import SITE, invent
from trainer.evaluation.ground import Ground
from trainer.evaluation.samples import Samples
from trainer.evaluation.tasks import ClassTask, NumberTask, SpeedTask
from trainer.export.parts import export_part
from trainer.methods.base import Fitted
from trainer.methods.novelty import Novelty
from trainer.methods.tracing import Tensor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

INVENTED = invent(metres=1001)
SAMPLES = Samples.of(INVENTED.drive().metres[1:], SITE)
GROUND = Ground(SAMPLES, 0, "logistic")
CLASSES = np.array([SITE.rock.classes.index(name) for name in INVENTED.classes[1:]])
TWO_NAMES = Rock(classes=("hard", "soft"), weak_from="soft")
TASKS = {
    "number": NumberTask("ucs_mpa", SAMPLES, INVENTED.ucs_mpa[1:]),
    "speed": SpeedTask("speed", SAMPLES, SAMPLES.columns(["speed_mm_min"])[:, 0]),
    "class": ClassTask(SAMPLES, CLASSES, SITE),
    "two-names": ClassTask(SAMPLES, (CLASSES > 2) * 1, replace(SITE, rock=TWO_NAMES)),
}
METHODS = {
    f"{kind}:{method.name}": (task, method)
    for kind, task in TASKS.items()
    for method in task.methods(GROUND)
}


def fitted(name):
    task, method = METHODS[name]
    rows, model = SAMPLES.columns(method.inputs), task.fit(method, np.arange(0, 1000, 8))
    novelty = Novelty(method.inputs).fit(rows[:200])
    return Fitted(method.name, method.inputs, task.outputs, model, novelty, rows)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_gives_the_same_answers_in_onnx(name):
    one = fitted(name)
    part, content = export_part("x.onnx", one)
    found = Graph(content).run(one.rows)
    assert found.shape == (1000, len(part.outputs) + 1)
    assert found[:, 0].std() > 0
    np.testing.assert_allclose(found[:, :-1], one.model.answer(one.rows), rtol=2e-4, atol=1e-6)


def test_a_forest_is_valid_small_pinned_and_the_same_each_time():
    first, second = (export_part("x.onnx", fitted("number:pca-forest"))[1] for _ in range(2))
    assert first == second
    assert len(first) < 200_000
    model = onnx.load_from_string(first)
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 10
    assert max(opset.version for opset in model.opset_import) <= 22


def test_a_model_whose_export_disagrees_is_refused():
    class TwoFaced:
        def answer(self, rows):
            return rows * (1.02 if isinstance(rows, Tensor) else 1.0)

    with pytest.raises(UserError, match="disagree"):
        export_part("x.onnx", fitted("number:calibration")._replace(model=TwoFaced()))
