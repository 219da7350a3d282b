<?php
// Arguments: the site's folder, and `install` or `fill`. The latter takes the posts as JSON on standard input.
[, $site, $step] = $argv;
if ($step === 'install') {
    define('WP_INSTALLING', true);
}
$_SERVER['HTTP_HOST'] = parse_url(getenv('BENCH_ORIGIN'), PHP_URL_HOST);
require "$site/wp-load.php";
require_once ABSPATH . 'wp-admin/includes/upgrade.php';

if ($step === 'install') {
    wp_install('Bench', 'admin', 'admin@site.test', true, '', DB_PASSWORD);
    update_option('permalink_structure', '/%postname%/');
    // Comments appear at once, and nobody is told.
    update_option('comment_previously_approved', 0);
    update_option('comments_notify', 0);
    update_option('default_pingback_flag', 0);
    exit;
}

foreach (json_decode(stream_get_contents(STDIN), true) as $post) {
    $writer = $post['writer'];
    $post['post_author'] = username_exists($writer) ?: wp_insert_user(
        ['role' => 'author', 'user_login' => $writer, 'user_email' => "$writer@site.test", 'user_pass' => DB_PASSWORD]);
    $post['post_category'] = [wp_create_category($post['topic'])];
    $id = wp_insert_post($post);
    foreach ($post['comments'] as $comment) {
        wp_insert_comment($comment + ['comment_post_ID' => $id, 'comment_date' => $post['post_date']]);
    }
}
flush_rewrite_rules(false);
