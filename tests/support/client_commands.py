"""Running the client commands, and folders of drawings to run them on."""

from typer.testing import CliRunner

from gmie_service.cli.main import app
from tests.support.pictures import drawing


def gmie(server, project, *arguments):
    environment = {"GMIE_URL": server.url, "GMIE_API_KEY": None}
    arguments = [*map(str, arguments), "--project", project]
    return CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False)


def write_photos(folder, kind, indexes=range(2)):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{kind}-{index}.jpg" for index in indexes]
    for path, index in zip(paths, indexes, strict=True):
        path.write_bytes(drawing(kind, index))
    return paths
