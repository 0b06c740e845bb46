"""The papers' own experiments, repeated. Nothing is imported here, so that `--help` is quick."""

PARTS = {
    "groups": "logistic against z-score alone, and k-means against FCM",
    "tsne": "PCA against t-SNE",
    "protocols": "three regressors under the published 10-fold protocol and the forward one",
    "pca": "PCA against all variables, with times",
    "functional": "FCM-ANN against FCM on two-cluster functional data",
    "rings": "FCM-ANN against one plain network on the EPB rings (field data only)",
}
