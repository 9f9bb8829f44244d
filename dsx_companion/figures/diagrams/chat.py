"""Diagrams for chapter 15: one string, what goes into it, and who writes each part."""

from collections.abc import Sequence

from dsx_companion.figures.diagrams.token import flow_chips
from dsx_companion.figures.interactive.labels import token_label
from dsx_companion.figures.palette import BLUE, GREEN, GREY, ORANGE, PURPLE
from dsx_companion.figures.picture import Picture
from dsx_companion.figures.sketch import Point, Sketch
from dsx_companion.figures.style import styled
from dsx_companion.language import tr
from dsx_companion.text.tokenizer import BaseTokenizer


@styled
def draw_chat_loop() -> Picture:
    """Messages become one string, the model continues it, and the reply is appended."""
    sketch = Sketch(height=52)
    sketch.text((18, 3), tr("a list of messages", "消息列表"))
    for y, role, content, colour in [
        (11, "system", "Be brief.", BLUE),
        (19, "user", "Hi!", BLUE),
        (43, "assistant", "Hello.", GREEN),
    ]:
        sketch.box((18, y), (32, 6.5), f"{role}: {content}", colour)
    sketch.arrow((35, 15), (53, 15))
    sketch.text((44, 11.5), tr("template", "模板"))

    sketch.text((76, 3), tr("one string", "一个字符串"))
    sketch.box((76, 18), (44, 22), colour=PURPLE)
    lines = ["<|im_start|>system", "Be brief.<|im_end|>", "<|im_start|>user"]
    lines += ["Hi!<|im_end|>", "<|im_start|>assistant"]
    for row, line in enumerate(lines):
        sketch.text((57, 10.4 + 3.8 * row), line, size=11, align="left")
    sketch.arrow((76, 29), (76, 38))
    model = tr("the model continues it", "模型往下续写")
    sketch.box((76, 43), (44, 10), model, PURPLE, strong=True)
    sketch.arrow((54, 43), (35, 43), GREEN)
    sketch.text((44, 39.5), tr("reply", "回答"))
    sketch.arrow((8, 39.5), (8, 22.5), GREEN)
    sketch.text((11, 31), tr("joins the list", "加入列表"), align="left")
    return sketch.picture(
        tr(
            "A template writes a list of messages as one string. The model continues "
            "the string, and its reply joins the list for the next turn.",
            "模板把消息列表写成一个字符串。模型续写这个字符串，"
            "它的回答再加入列表，供下一轮使用。",
        )
    )


@styled
def draw_chat(
    tokenizer: BaseTokenizer, ids: Sequence[int], by_model: Sequence[bool]
) -> Picture:
    """A chat's ids, a turn to a row, with a flag for each that the model wrote."""
    markers = set(tokenizer.special_tokens.values())
    starts = [place for place, token in enumerate(ids) if token == ids[0]]
    chips: list[tuple[str, tuple[Point, float]]] = []
    y = -5.0
    for start, stop in zip(starts, [*starts[1:], len(ids)], strict=True):
        labels = [token_label(tokenizer.token_bytes(i)) for i in ids[start:stop]]
        places = flow_chips(labels, left=1, top=y + 9)
        chips += zip(labels, places, strict=True)
        y = places[-1][0][1]

    colours = [
        GREEN if is_written else PURPLE if token in markers else BLUE
        for token, is_written in zip(ids, by_model, strict=True)
    ]
    sketch = Sketch(height=y + 13)
    for token, colour, (label, (centre, width)) in zip(
        ids, colours, chips, strict=True
    ):
        sketch.box(centre, (width, 5.2), label, colour, strong=token in markers)
    legend = {
        PURPLE: tr("role marker", "角色标记"),
        BLUE: tr("ordinary text", "普通文本"),
        GREEN: tr("written by the model", "模型写的"),
    }
    for place, colour in enumerate(c for c in legend if c in colours):
        x = 2.5 + 24 * place
        sketch.box((x, y + 9.5), (3, 3), colour=colour, strong=colour == PURPLE)
        sketch.text((x + 3, y + 9.5), legend[colour], size=11, align="left")
    text = tokenizer.decode(ids)
    return sketch.picture(
        tr(f"A chat as one row of tokens: {text}", f"一段对话就是一串词元：{text}")
    )


@styled
def draw_stages() -> Picture:
    """The three stages of training, each with an example of its data."""
    stages = [
        (
            tr("1. pretraining", "1. 预训练"),
            tr("predict every token of a document", "预测文档里的每一个词元"),
            [("Paris, on the Seine, is the capital of ...", BLUE)],
        ),
        (
            tr("2. instruction\ntuning", "2. 指令微调"),
            tr("predict the tokens of a good reply", "预测一条好回答里的词元"),
            [("Capital of France?", GREY), ("It is Paris.", BLUE)],
        ),
        (
            tr("3. preference\ntuning", "3. 偏好微调"),
            tr(
                "widen the better reply's lead over the worse one",
                "拉大好回答与差回答之间的差距",
            ),
            [
                (tr("better: It is Paris.", "好：It is Paris."), GREEN),
                (tr("worse: Look it up.", "差：Look it up."), ORANGE),
            ],
        ),
    ]
    sketch = Sketch(height=57)
    for row, (name, goal, examples) in enumerate(stages):
        y = 8 + 20.5 * row
        sketch.box((14, y), (26, 12), name, PURPLE, strong=True)
        sketch.text((32, y - 4), goal, align="left")
        width = 68 / len(examples)
        for place, (text, colour) in enumerate(examples):
            sketch.box(
                (31 + width * (place + 0.5), y + 2.7), (width - 2, 6.5), text, colour
            )
    for y, result in [(18.25, tr("a base model", "基座模型")), (38.75, "")]:
        sketch.arrow((14, y - 4), (14, y + 4))
        sketch.text((16.5, y), result, size=11, align="left")
    return sketch.picture(
        tr(
            "One model is trained three times: on documents, on good replies, and on "
            "pairs of a better and a worse reply.",
            "同一个模型训练三次：先用文档，再用好的回答，最后用一好一差的成对回答。",
        )
    )


@styled
def draw_tool_loop() -> Picture:
    """The model and the program exchange text. Only the program reaches the tool."""
    model, program, tool = 11, 56, 89
    sketch = Sketch(height=62)
    for x, name, colour in [
        (model, tr("model", "模型"), PURPLE),
        (program, tr("your program", "你的程序"), BLUE),
        (tool, tr("tool", "工具"), ORANGE),
    ]:
        sketch.box((x, 4.5), (20, 7), name, colour, strong=True)
        sketch.line((x, 8.5), (x, 61), dashed=True)
    steps = [
        (program, model, tr("(1) definitions + question", "(1) 工具定义 + 问题"), BLUE),
        (model, program, '(2) weather("Hanoi")', GREEN),
        (program, tool, tr("(3) runs the function", "(3) 执行函数"), BLUE),
        (tool, program, "(4) 31 degrees, rain", ORANGE),
        (
            program,
            model,
            tr("(5) all of that, as one string", "(5) 以上全部，拼成一个字符串"),
            BLUE,
        ),
        (model, program, "(6) It is 31 degrees in Hanoi.", GREEN),
    ]
    for row, (start, end, text, colour) in enumerate(steps):
        y = 16.5 + 8.4 * row
        sketch.arrow((start, y), (end, y), colour)
        sketch.text(((start + end) / 2, y - 2.8), text)
    return sketch.picture(
        tr(
            "The model writes a call as text. The program runs the tool, adds the "
            "result to the string, and asks the model again. No arrow joins the model "
            "to the tool.",
            "模型用文本写出调用。程序执行工具，把结果添进字符串，再问模型一次。"
            "模型和工具之间没有任何箭头。",
        )
    )


@styled
def draw_allowed(tokenizer: BaseTokenizer, calls: Sequence[Sequence[int]]) -> Picture:
    """The calls as a tree of tokens. Those with a shared start must be neighbours."""
    rows: dict[tuple[int, ...], list[int]] = {}  # the calls that go through each start
    for row, call in enumerate(calls):
        for length in range(1, len(call) + 1):
            rows.setdefault(tuple(call[:length]), []).append(row)

    sketch = Sketch(height=6.2 * len(calls) + 2)
    ends: dict[tuple[int, ...], Point] = {(): (1, 3.1 * len(calls) + 1)}
    for start, through in rows.items():
        label = token_label(tokenizer.token_bytes(start[-1]))
        [(_, width)] = flow_chips([label], 0, 0)
        is_choice = len(through) < len(rows.get(start[:-1], calls))
        left = ends[start[:-1]][0] + (10 if is_choice else 3)
        y = 4.1 + 6.2 * sum(through) / len(through)
        sketch.line(ends[start[:-1]], (left, y))
        colour = GREEN if is_choice else GREY
        sketch.box((left + width / 2, y), (width, 5), label, colour, strong=is_choice)
        ends[start] = (left + width, y)
    return sketch.picture(
        tr(
            "The valid calls as a tree of tokens. It branches at the tool's name and "
            "at the start of the city's. Everywhere else only one token is allowed.",
            "所有合法的调用组成一棵词元树，只在工具名和城市名的开头分叉，其余位置都只允许一个词元。",
        )
    )


@styled
def draw_one_string() -> Picture:
    """All that a prompt can hold, in an order that suits a cache, and who wrote it."""
    you, model = tr("you", "开发者"), tr("the model", "模型")
    parts = [
        (tr("system prompt", "系统提示词"), you, BLUE),
        (tr("tool definitions and examples", "工具定义和示例"), you, BLUE),
        (
            tr("earlier turns, less their thinking", "之前的轮次（去掉思考）"),
            tr("all of these", "各方都有"),
            GREY,
        ),
        (tr("retrieved text", "检索到的文本"), tr("anyone", "任何人"), ORANGE),
        (tr("the new question", "新的问题"), tr("the user", "用户"), PURPLE),
        (tr("thinking, and a tool call", "思考，以及工具调用"), model, GREEN),
        (tr("the tool's result", "工具的结果"), tr("anyone", "任何人"), ORANGE),
        (tr("the reply", "回答"), model, GREEN),
    ]
    sketch = Sketch(height=64)
    sketch.text((50, 3), tr("one string", "一个字符串"))
    sketch.text((79, 3), tr("written by", "出自"), align="left")
    for row, (part, writer, colour) in enumerate(parts):
        sketch.box((50, y := 10 + 7 * row), (52, 6.2), part, colour)
        sketch.text((79, y), writer, colour, align="left")
    for first, last, text in [
        (0, 1, tr("the same in\nevery chat", "每段对话\n都一样")),
        (2, 2, tr("grows", "逐轮变长")),
        (3, 7, tr("new in\nthis turn", "这一轮\n新增的")),
    ]:
        top, bottom = 7.4 + 7 * first, 12.6 + 7 * last
        sketch.line((22.5, top), (21, top), (21, bottom), (22.5, bottom))
        sketch.text((19, (top + bottom) / 2), text, align="right")
    return sketch.picture(
        tr(
            "One string holds the system prompt, the tools, earlier turns, retrieved "
            "text, the question, thinking, a call, its result and the reply. What "
            "changes least comes first. Anyone may have written the retrieved text "
            "and the result.",
            "一个字符串里依次是系统提示词、工具、之前的轮次、检索到的文本、问题、思考、调用、结果和回答。"
            "越不常变的越靠前。检索到的文本和工具的结果可能出自任何人之手。",
        )
    )
