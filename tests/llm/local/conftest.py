import pytest

from llmpsrl.llm.local import LocalModels
from llmpsrl.llm.providers.spec import parse_model
from tests.llm.local.cases import SMALL


@pytest.fixture(scope="session")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(SMALL)


@pytest.fixture
async def models():
    local = LocalModels()
    yield local
    await local.aclose()


@pytest.fixture
def small(models):
    """Opens the small model in float32, with further settings such as ",temperature=0"."""
    return lambda settings="": models.model(
        parse_model(f"hf:{SMALL},dtype=float32,device=cpu{settings}")
    )
