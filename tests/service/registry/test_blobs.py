from concurrent.futures import ThreadPoolExecutor

from gmie_service.registry.blobs import BlobStore


def test_a_folder_that_several_remove_at_once_is_gone_when_any_of_them_returns(tmp_path):
    store, folder = BlobStore(tmp_path), tmp_path / "project"

    def remove(_):
        store.remove("project")
        return folder.exists()

    for _ in range(5):
        for upload in range(20):
            (folder / str(upload)).mkdir(parents=True)
            for image in range(10):
                (folder / str(upload) / str(image)).touch()
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(remove, range(4))) == [False] * 4
