//! `import` of embeddings as people have them.

use ivlab_corpus::archive::read_all;

use crate::lab::{Lab, assert_same_scores, lines};

/// NumPy's file for one vector.
fn npy(values: &[f32]) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}", values.len()));
    let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &data].concat()
}

/// The lab has a tree `tree/` of these vectors, which come with their ids and speakers.
fn with_tree() -> (Lab, Vec<(String, String, Vec<f32>)>) {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    let mut rows = Vec::new();
    for (id, vector) in read_all(lab.path("corpus/train/embeddings.ark")).unwrap() {
        let (speaker, number) = id.split_once('-').unwrap();
        let id = format!("{speaker}/{number}.npy");
        lab.write(&format!("tree/{id}"), npy(vector.as_slice()));
        rows.push((id, speaker.to_owned(), vector.into_vec()));
    }
    lab.remove("corpus");
    (lab, rows)
}

fn joined(vector: &[f32], separator: &str) -> String {
    vector.iter().map(f32::to_string).collect::<Vec<_>>().join(separator)
}

#[test]
fn a_tree_a_list_and_a_table_of_vectors_give_the_same_scores() {
    let (lab, rows) = with_tree();
    let table = |name: &str, header: &str, line: &dyn Fn(&str, &str, &[f32]) -> String| {
        lab.write(
            name,
            format!("{header}\n{}", lines(rows.iter().map(|(id, speaker, vector)| line(id, speaker, vector)))),
        );
    };
    let numbered =
        |stem: &str, separator: &str| (0..24).map(|index| format!("{stem}{index}")).collect::<Vec<_>>().join(separator);
    table("tree/list.csv", "path,speaker", &|id, speaker, _| format!("{id},{speaker}"));
    table("wide.csv", &format!(",id,speaker,age,{}", numbered("", ",")), &|id, speaker, vector| {
        format!("7,{id},{speaker},31,{}", joined(vector, ","))
    });
    table("excel.csv", &format!("Embeddings\n\nFile;Speaker;{}", numbered("dim_", ";")), &|id, speaker, vector| {
        format!("{id};{speaker};{}\r", joined(vector, ";").replace('.', ","))
    });
    table("packed.csv", "id,speaker,embedding", &|id, speaker, vector| {
        format!("{id},{speaker},\"[{}]\"", joined(vector, ", "))
    });

    let backwards = (0..24).rev().map(|index| format!("E[{index}]")).collect::<Vec<_>>().join(",");
    table("savetxt.csv", &format!("# id,speaker,F1,F2,F3,{backwards}"), &|id, speaker, vector| {
        format!("{id},{speaker},500,1500,2500,{}", joined(&Vec::from_iter(vector.iter().rev().copied()), ","))
    });
    table("torch.csv", "id,speaker,date,embedding", &|id, speaker, vector| {
        format!("{id},{speaker},2021 3 1,tensor([{}])", joined(vector, " "))
    });

    let mut expected = None;
    for source in ["tree", "tree/list.csv", "wide.csv", "excel.csv", "packed.csv", "savetxt.csv", "torch.csv"] {
        lab.ok(&format!("import {source} --out corpus --overwrite")).says(&["16 speakers", "ivlab eval embeddings"]);
        assert!(!lab.path("corpus/train/wav.scp").exists());
        lab.eval("tiny.toml --set data.input=embeddings");
        let scores = lab.scores("plda");
        assert_same_scores(&scores, expected.get_or_insert(scores.clone()));
    }
}

#[test]
fn a_faulty_vector_is_named_and_durations_are_kept() {
    let (lab, rows) = with_tree();
    let text = format!(
        "speaker,duration,vector\n{}",
        lines(rows.iter().map(|(_, speaker, vector)| format!("{speaker},2.5,{}", joined(vector, " "))))
    );
    lab.write("good.csv", &text);
    lab.ok("import good.csv --out corpus");
    assert_eq!(lab.read("corpus/test/utt2dur").matches(" 2.5\n").count(), 24);
    for (last_row, problem) in
        [("x,1,1 2 3", "has 3 values, and the first has 24"), ("x,1,1 nan 3", "`nan`"), ("x,1,1 ... 3", "`...`")]
    {
        lab.write("bad.csv", format!("{text}{last_row}\n"));
        lab.fails("import bad.csv --out other").says(&["bad.csv:122", problem]);
    }
    lab.write("gap.csv", "speaker,e0,e1,e3\na,1,2,3\n");
    lab.fails("import gap.csv --out other").says(&["gap.csv:1", "after 1"]);
    lab.write("tree/a.wav", "");
    lab.write("tree/mixed.csv", "path,speaker\na.wav,a\ntrain00/0.npy,b\n");
    lab.fails("import tree/mixed.csv --out other").says(&["either audio or embeddings"]);
}
