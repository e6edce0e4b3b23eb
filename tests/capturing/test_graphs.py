"""A batch of graphs gives a row for each graph."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from toy_models import Net, assert_rows, randn

import bettilens as bl

SIZES = [3, 5, 1, 4, 5, 2]
NODES = [randn(size, 2, seed=seed) for seed, size in enumerate(SIZES)]
EDGES = [torch.stack([torch.arange(n - 1), torch.arange(1, n)]) for n in SIZES]


def network(self, x, edge_index, batch):
    nodes = self.act(x.index_add(0, edge_index[1], self.message(x[edge_index[0]])))
    return self.head(nodes.new_zeros(int(batch.max()) + 1, 2).index_add(0, batch, nodes))


def plain_model():
    return Net(network, message=nn.Linear(2, 2), act=nn.Tanh(), head=nn.Linear(2, 3))


def joined():
    starts = torch.tensor([0, *SIZES]).cumsum(0)
    edges = torch.cat([each + start for each, start in zip(EDGES, starts, strict=False)], 1)
    return torch.cat(NODES), edges, torch.repeat_interleave(torch.tensor(SIZES))


def nodes_alone(model):
    return [
        x.index_add(0, edges[1], model.message(x[edges[0]])).tanh()
        for x, edges in zip(NODES, EDGES, strict=True)
    ]


@pytest.mark.parametrize("batch_size", [None, 1, 4])
def test_tensors_with_a_batch_vector(batch_size):
    model, x = plain_model(), joined()
    layers = bl.capture(model, x, batch_size=batch_size)
    assert_rows(layers["input"], pad_sequence(NODES, True))
    assert_rows(layers["act"], pad_sequence(nodes_alone(model), True))
    assert_rows(layers["message"], pad_sequence([model.message(x[:-1]) for x in NODES], True))
    assert_rows(layers["head"], model(*x))


def test_nodes_are_pooled_or_become_rows():
    model = plain_model()
    means = torch.stack([nodes.mean(0) for nodes in nodes_alone(model)])
    assert_rows(bl.capture(model, joined(), pool="mean")["act"], means)
    layers = bl.capture(model, joined(), layers="act", tokens="all")
    assert_rows(layers["act"], torch.cat(nodes_alone(model)))


def test_edge_between_two_graphs():
    x, _, batch = joined()
    with pytest.raises(ValueError, match="'edge_index' joins nodes of different graphs"):
        bl.capture(plain_model(), (x, torch.tensor([[0], [9]]), batch))


@pytest.fixture(scope="module")
def pyg():
    return pytest.importorskip("torch_geometric")


def graphs(pyg, cls=None):
    return [
        (cls or pyg.data.Data)(x=x, edge_index=edges, y=torch.tensor([row % 2]))
        for row, (x, edges) in enumerate(zip(NODES, EDGES, strict=True))
    ]


@pytest.mark.parametrize("takes_the_graph", [False, True])
@pytest.mark.parametrize("form", ["batch", "loader", "list", "own rules"])
def test_pytorch_geometric(pyg, form, takes_the_graph):
    def by_name(self, x, edge_index, batch):
        return self.head(pyg.nn.global_mean_pool(self.conv(x, edge_index).relu(), batch))

    def whole(self, data):
        return by_name(self, data.x, data.edge_index, data.batch)

    class Own(pyg.data.Data):
        def __inc__(self, *args, **kwargs):
            return super().__inc__(*args, **kwargs)

    each = graphs(pyg, Own if form == "own rules" else None)
    batch = pyg.data.Batch.from_data_list(each)
    x = {"loader": pyg.loader.DataLoader(each, 4), "list": each}.get(form, batch)
    parts = {"conv": pyg.nn.GCNConv(2, 4), "head": nn.Linear(4, 2)}
    model = Net(whole if takes_the_graph else by_name, **parts)
    layers = bl.capture(model, x)
    assert_rows(layers["input"], pad_sequence(NODES, True))
    assert_rows(layers["conv"], pad_sequence([model.conv(g.x, g.edge_index) for g in each], True))
    assert_rows(layers["head"], whole(model, batch))
    assert layers.labels.tolist() == [0, 1, 0, 1, 0, 1]
    assert bl.analyze(model, x, list("aaabbb"), layers="head").classes == ["a", "b"]


def test_rows_of_one_graph_are_its_nodes(pyg):
    conv = pyg.nn.GCNConv(2, 4)
    graph = pyg.data.Data(x=NODES[1], edge_index=EDGES[1], y=torch.arange(5))
    layers = bl.capture(conv, graph)
    assert_rows(layers["output"], conv(graph.x, graph.edge_index))
    assert layers.labels.tolist() == [0, 1, 2, 3, 4]


def test_graphs_with_two_types_of_node(pyg):
    def forward(self, x_dict, edge_index_dict, batch_dict):
        b = self.conv((x_dict["a"], x_dict["b"]), edge_index_dict["a", "to", "b"])
        return self.head(pyg.nn.global_add_pool(b, batch_dict["b"]))

    each = [pyg.data.HeteroData(a={"x": x}, b={"x": x.repeat(2, 1)}) for x in NODES]
    for graph, edges in zip(each, EDGES, strict=True):
        graph["a", "to", "b"].edge_index = edges
    model = Net(forward, conv=pyg.nn.SAGEConv((2, 2), 3), head=nn.Linear(3, 2))
    batch = pyg.data.Batch.from_data_list(each)
    expected = model(batch.x_dict, batch.edge_index_dict, batch.batch_dict)
    assert_rows(bl.capture(model, batch, batch_size=4)["head"], expected)
