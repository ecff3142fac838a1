"""What a request holds, and what the API's documentation says of an answer."""

from pydantic import BaseModel, Field

from wholedoc.core.labels import Label


class Texts(BaseModel):
    texts: list[str | list[str | list[str] | None] | None] = Field(
        description="Each is a text, or a list of its segments. For a pair it is [text, hypothesis], and for a "
        "choice [text, question, options].",
        examples=[["The tenant shall pay the rent on the first day of each month."]],
    )


class Answer(BaseModel):
    label: Label | None = Field(None, description="Where there is one for each document")
    labels: list[Label] | None = Field(None, description="Where there may be any number")
    option: str | None = Field(None, description="The chosen one, whose number is the label")
    review: bool | None = Field(None, description="A person should decide. For a model with a target precision")
    scores: dict[str, float] | None = Field(None, description="Each label's probability")


class Prediction(Answer):
    id: int = Field(description="The text's place in the request, from 0")
    segments: list[Answer] | None = Field(None, description="For a model that labels each")
    empty: bool = Field(False, description="There was no text")
    unfamiliar: bool = Field(False, description="The text is unlike the training ones")
    unread_characters: int = Field(0, description="Past the model's max_tokens")


class Passage(BaseModel):
    start: int = Field(description="In Unicode code points")
    end: int
    text: str
    weight: float = Field(description="Its share of the support for the label")


class Explanation(Prediction):
    evidence: dict[str, list[Passage]] = Field(description="For each predicted label, strongest first")


class Predicted(BaseModel):
    results: list[Prediction]


class Explained(BaseModel):
    results: list[Explanation]
