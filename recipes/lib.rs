//! The text of the recipes in this folder. Programs use them through `ivlab-runner`.

/// The name and the TOML of each recipe, in the order in which `ivlab recipes` lists them.
pub const RECIPES: &[(&str, &str)] = &[
    ("demo", include_str!("demo.toml")),
    ("robust", include_str!("robust.toml")),
    ("ivector-plda", include_str!("ivector-plda.toml")),
    ("kaldi-baseline", include_str!("kaldi-baseline.toml")),
    ("msr-baseline", include_str!("msr-baseline.toml")),
    ("embeddings", include_str!("embeddings.toml")),
    ("diarization", include_str!("diarization.toml")),
    ("voxceleb", include_str!("voxceleb.toml")),
    ("all-systems", include_str!("all-systems.toml")),
    ("ablation", include_str!("ablation.toml")),
    ("robustness", include_str!("robustness.toml")),
];
