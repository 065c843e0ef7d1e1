import grimp


def test_the_viewer_has_no_import_circle():
    # The graph has the imports inside functions and under TYPE_CHECKING too.
    graph = grimp.build_graph("stillframe", cache_dir=None)
    modules = graph.find_descendants("stillframe.tui")
    circles = [
        (module, imported)
        for module in modules
        for imported in graph.find_modules_directly_imported_by(module) & modules
        if graph.chain_exists(imported, module)
    ]
    assert len(modules) > 30
    assert circles == []
