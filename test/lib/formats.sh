# shellcheck shell=bash
# That one format of a document lacks nothing that another has.

# formats_agree COMMAND ARGUMENTS...: the page and the Markdown have every line of the terminal's
# output, be that prose or a table's row, in its order. Case, spaces, colons and markup may differ,
# and only the terminal clips names and draws a timeline in characters.
# A comparison's Markdown has them only with --all. It leaves the files as.table, as.markdown and as.html.
formats_agree() {
    local format others="markdown html"
    [[ $1 != compare || $2 == --all ]] || others=html
    for format in table markdown html; do
        memprofile "$1" --format $format "${@:2}" >as.$format 2>as.err
        [[ -s as.$format ]] || complain "no $format from $*:" as.err || return
    done
    # shellcheck disable=SC2016 # Perl's variables
    perl -e '
        sub text_of { local (@ARGV, $/) = @_; scalar <> }
        sub bare { lc $_[0] =~ s/[\s:*|#\\-]+(?<!-(?=\d))//gr }
        my %text = map { $_ => text_of "as.$_" } qw(markdown html);
        $text{markdown} =~ s/&#8288;//g;
        for ($text{html}) { s{<(style|script|svg)\b.*?</\1>}{}gs; s/<[^>]*>/ /g; s/&#(\d+);/chr $1/ge }
        for my $format (split " ", $ARGV[0]) {
            my ($text, $at) = (bare($text{$format}), 0);
            for my $line (split /\n|[.]{3}/, text_of("as.table") =~ s/^(Timeline|GPU timeline) +[|].*\n.*//mgr) {
                $at = index $text, bare($line), $at;
                die "the $format lacks: $line\n" if $at < 0;
                $at += length bare($line);
            }
        }' "$others"
}
