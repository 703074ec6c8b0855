#!/usr/bin/env bash
# Trains a small system on corpus/ with Kaldi's programs. It goes into exp/, and as text into text/.
# The scores of the test trials go to kaldi.scores.
set -euo pipefail
export LC_ALL=C
mkdir -p exp/conf text
printf '%s\n' --num-ceps=12 '--high-freq=-400  # below the Nyquist frequency' --dither=0 --window-type=hamming >exp/conf/mfcc.conf
printf '%s\n' --vad-energy-threshold=5.5 --vad-frames-context=1 >exp/conf/vad.conf
deltas=(--delta-window=3 --delta-order=1)
echo "${deltas[@]}" >exp/delta_opts

for set in train test; do
  awk '{print $1, "corpus/audio/" $2 "/" $1 ".wav"}' corpus/$set/utt2spk | sort >$set.scp
  compute-mfcc-feats --config=exp/conf/mfcc.conf scp:$set.scp ark:$set.mfcc
  compute-vad --config=exp/conf/vad.conf ark:$set.mfcc ark:$set.vad
  add-deltas "${deltas[@]}" ark:$set.mfcc ark:- |
    apply-cmvn-sliding --norm-vars=false --center=true --cmn-window=300 ark:- ark:- |
    select-voiced-frames ark:- ark,s,cs:$set.vad ark:$set.feats
done

gmm-global-init-from-feats --num-gauss=32 --num-iters=5 --num-threads=1 ark:train.feats exp/final.dubm
gmm-global-to-fgmm exp/final.dubm exp/final.ubm
gmm-global-init-from-feats --num-gauss=32 --num-iters=5 --num-threads=1 ark:test.feats - | gmm-global-to-fgmm - other.ubm
# The rule of fgmm-global-gselect-to-post, which conda-forge lacks. Its diagonal twin takes some unsorted shortlists for
# ranges of components, and the pruning of gmm-global-get-post differs a little.
prune() {
  awk '{
    printf "%s", $1
    for (start = 2; start < NF; start += 42) {
      kept = 0
      for (i = start + 2; i <= start + 40; i += 2) if ($i >= 0.025) kept += $i
      printf " ["
      for (i = start + 2; i <= start + 40; i += 2) if ($i >= 0.025) printf " %d %.7f", $(i - 1), $i / kept
      printf " ]"
    }
    print ""
  }'
}
for set in train test; do
  gmm-global-get-post --n=20 exp/final.dubm ark:$set.feats ark,t:- | prune >$set.post
done

ivector-extractor-init --ivector-dim=10 --use-weights=true exp/final.ubm weights.ie
ivector-extractor-init --ivector-dim=10 --use-weights=false exp/final.ubm exp/final.ie
for _ in 1 2 3; do
  ivector-extractor-acc-stats exp/final.ie ark:train.feats ark,s,cs:train.post sums
  ivector-extractor-est --gaussian-min-count=10 exp/final.ie sums exp/final.ie
done
for set in train test; do
  ivector-extract exp/final.ie ark:$set.feats ark,s,cs:$set.post ark:$set.ivectors
done

ivector-mean ark:train.ivectors exp/mean.vec
ivector-compute-lda --dim=8 'ark:ivector-subtract-global-mean ark:train.ivectors ark:-|' ark:corpus/train/utt2spk exp/transform.mat
for set in train test; do
  ivector-subtract-global-mean exp/mean.vec ark:$set.ivectors ark:- |
    transform-vec exp/transform.mat ark:- ark:- | ivector-normalize-length ark:- ark:$set.projected
done
awk '{own[$2] = own[$2] " " $1} END {for (speaker in own) print speaker own[speaker]}' corpus/train/utt2spk >spk2utt
ivector-compute-plda ark:spk2utt ark:train.projected exp/plda
awk '{print $1, $2}' corpus/test/trials | ivector-plda-scoring exp/plda ark:test.projected ark:test.projected - kaldi.scores

cp exp/conf/* exp/delta_opts exp/mean.vec text/
gmm-global-to-fgmm --binary=false exp/final.dubm text/final.ubm
ivector-extractor-copy --binary=false exp/final.ie text/final.ie
copy-matrix --binary=false exp/transform.mat text/transform.mat
ivector-copy-plda --binary=false exp/plda text/plda
