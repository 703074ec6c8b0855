//! Chains in the form that VBx reads.

use ivlab_math::{Matrix, random};
use ivlab_scoring::{Chain, TwoNorms};

use crate::parse;

fn fitted(list: &str) -> (Chain, Matrix<f64>) {
    let vectors = random::normal_matrix(&mut random::stream(1, "vectors"), 200, 6).map(|value| 3.0 * value + 1.0);
    let speakers: Vec<usize> = (0..200).map(|row| row % 20).collect();
    (Chain::fit(&parse(list).unwrap(), vectors.clone(), &speakers, None, 1).unwrap().0, vectors)
}

#[test]
fn the_form_gives_the_chains_vectors_at_length_one() {
    let lists = [
        "['unit-norm']",
        "['center', 'length-norm']",
        "['center', { lda = 4 }, 'length-norm']",
        "['center', 'whiten', 'length-norm', { lda = 4 }, 'length-norm']",
        "['center', 'unit-norm', { lda = 4 }, 'center', 'unit-norm']",
        "['center', 'length-norm', 'whiten', 'center', { pca = 3 }, 'length-norm']",
    ];
    for list in lists {
        let (chain, vectors) = fitted(list);
        let (form, length) = TwoNorms::of(&chain).expect(list);
        let found = form.to_chain().unwrap().apply(vectors.clone()).scaled(length);
        assert!(found.relative_error(&chain.apply(vectors)) < 1e-9, "{list}");
    }
}

#[test]
fn other_chains_have_no_such_form() {
    for list in ["['center']", "['unit-norm', 'center', 'unit-norm', 'center', 'unit-norm']"] {
        assert_eq!(TwoNorms::of(&fitted(list).0), None, "{list}");
    }
}
