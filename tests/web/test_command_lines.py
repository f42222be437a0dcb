import pytest

from dibs.web.command_lines import line_of, program_in, words_of_arguments, words_of_command

PLAIN = {
    "python3 train.py --rate=0.1": ["python3", "train.py", "--rate=0.1"],
    "grep 'a|b*' 'my file'": ["grep", "a|b*", "my file"],
    "python3 -c \"print('hi')\"": ["python3", "-c", "print('hi')"],
    "echo '$HOME' 'a#b'": ["echo", "$HOME", "a#b"],
}
PROGRAM_OF_SHELL_LINE = {
    "sort a | uniq > b": "sort",
    'echo "$HOME"': "echo",
    "wc *.txt": "wc",
    "~/bin/fit data": "fit",
    "MODE=fast ./run.sh": "run.sh",
    "cd study && python3 fit.py": "python3",
    "source venv/bin/activate\nsnakemake": "snakemake",
    "make # all of it": "make",
}


@pytest.mark.parametrize(("line", "words"), PLAIN.items())
def test_a_plain_line_runs_with_no_shell(line, words):
    assert words_of_command(line, in_an_image=False) == words_of_command(line_of(words), in_an_image=False) == words


@pytest.mark.parametrize(("line", "program"), PROGRAM_OF_SHELL_LINE.items())
def test_a_line_that_needs_a_shell_gets_one(line, program):
    assert words_of_command(line, in_an_image=False) == ["bash", "-c", line]
    assert words_of_command(line, in_an_image=True) == ["sh", "-c", line]
    assert (line_of(["bash", "-c", line]), program_in(line)) == (line, program)


def test_arguments_are_refused_where_only_a_shell_could_read_them():
    assert words_of_arguments("--out 'a > b' *.csv") == ["--out", "a > b", "*.csv"]
    with pytest.raises(ValueError, match="so > would do nothing"):
        words_of_arguments("mesh > out")
    with pytest.raises(ValueError, match="not closed"):
        words_of_arguments("it's")
